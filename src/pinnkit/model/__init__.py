"""Networks in physical units: scaling, transforms, time windows and the default designs."""
