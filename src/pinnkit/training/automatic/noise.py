def hold_out(o): pass
def looks_noisy(t, only_white=False): return False
def release_held_out(t): return False
class NoiseFit: pass
