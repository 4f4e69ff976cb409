"""Looking at a problem's known data, which needs no network: what is narrow, jumps, kinks or disagrees."""
