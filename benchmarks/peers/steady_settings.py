"""The peers' settings for steady.py, by problem and library. They are arguments of `steady` in `with_<library>.py`."""

# What `steady.py --search` found.
BEST = {
    ("corner", "fastlsq"): {"features": 3000, "bandwidth": 45, "rows": 2, "weight": 0.03},
    ("corner", "pyrfm"): {
        "features": 1400,
        "cells": 4,
        "bandwidth": 0.4,
        "activation": "tanh",
        "grading": 0.25,
        "rows": 1.5,
    },
    ("corner", "skfem"): {"degree": 7, "layers": 10, "grading": 0.45},
    ("holes", "fastlsq"): {"features": 3600, "bandwidth": 95, "spread": 1.5, "rows": 2, "edge": 32, "weight": 1},
    ("holes", "pyrfm"): {
        "features": 5000,
        "cells": 10,
        "bandwidth": 1,
        "activation": "tanh",
        "rows": 1.7,
        "edge": 32,
        "weight": 10,
    },
    ("waves", "fastlsq"): {"features": 4200, "bandwidth": 86, "rows": 1.5, "weight": 1},
    ("waves", "pyrfm"): {"features": 5200, "cells": 1, "bandwidth": 85, "rows": 1.3},
    ("waves", "skfem"): {"degree": 9, "layers": 15, "per_side": 17},
    ("helmholtz", "fastlsq"): {"features": 540, "bandwidth": 8, "rows": 1},
    ("helmholtz", "pyrfm"): {"features": 500, "cells": 1, "bandwidth": 14, "rows": 1},
}

# The stages of each search, which settle what they can at a small size first.
SEARCHES = {
    ("corner", "fastlsq"): [
        {"features": [900], "bandwidth": [10], "weight": [0.03], "rows": [2]},
        {"features": [1800], "bandwidth": [15, 22, 32]},
        {"features": [3000], "bandwidth": [32, 45, 60]},
    ],
    ("corner", "pyrfm"): [
        {"features": [1400], "cells": [4, 6], "grading": [0.1, 0.25], "bandwidth": [1.5], "activation": ["tanh"]},
        {"activation": ["tanh", "sin"], "bandwidth": [0.7, 1.5, 3]},
        {"weight": [0.3, 3]},
        {"bandwidth": [0.4], "rows": [1.5, 4]},
        {"features": [2400], "bandwidth": [0.7], "grading": [0.15, 0.25]},
        {"features": [2700], "cells": [6], "grading": [0.15, 0.3], "bandwidth": [0.7], "rows": [2]},
    ],
    ("corner", "skfem"): [{"degree": [6, 7, 8], "layers": [8, 10, 12], "grading": [0.3, 0.45, 0.55]}],
    ("holes", "fastlsq"): [
        {"features": [1500], "bandwidth": [50], "spread": [1.5], "rows": [3], "edge": [32], "weight": [1, 5]},
        {"features": [3600], "bandwidth": [55, 75, 95, 120], "rows": [2]},
    ],
    ("holes", "pyrfm"): [
        {
            "features": [3200],
            "cells": [4, 6, 8],
            "bandwidth": [1.5],
            "activation": ["tanh"],
            "weight": [10],
            "edge": [32],
            "rows": [1],
        },
        {"bandwidth": [0.8, 2.5]},
        {"weight": [1, 100]},
        {"features": [5000], "cells": [7, 10], "bandwidth": [1], "rows": [1.2]},
        {"rows": [1.7]},
    ],
    ("waves", "fastlsq"): [
        {"features": [3000], "bandwidth": [50, 65], "rows": [1.1]},
        {"features": [4200], "bandwidth": [68], "rows": [1.5], "weight": [1, 10]},
        {"bandwidth": [76, 86]},
    ],
    ("waves", "pyrfm"): [
        {"features": [3200], "cells": [1], "bandwidth": [55, 65], "rows": [1.2]},
        {"cells": [2], "bandwidth": [29]},
        {"cells": [3], "bandwidth": [19]},
        {"features": [5200], "cells": [2], "bandwidth": [36], "rows": [1.3]},
        {"cells": [3], "bandwidth": [22]},
        {"cells": [1], "bandwidth": [85, 95]},
        {"features": [5600], "cells": [2], "bandwidth": [42]},
    ],
    ("waves", "skfem"): [
        {"degree": [8], "layers": [14], "per_side": [20]},
        {"degree": [9], "layers": [15], "per_side": [17]},
        {"degree": [10], "layers": [10, 12], "per_side": [14]},
        {"degree": [12], "layers": [7], "per_side": [9]},
    ],
    ("helmholtz", "fastlsq"): [
        {"features": [480, 540], "bandwidth": [8, 9, 11], "rows": [1]},
        {"rows": [0.8, 1.3]},
        {"weight": [0.1, 10]},
        {"method": ["svd"]},
    ],
    ("helmholtz", "pyrfm"): [
        {"features": [400, 450, 500], "cells": [1], "bandwidth": [12, 13, 14, 17], "rows": [1]},
        {"rows": [0.8, 1.3], "edge": [8, 16]},
        {"features": [600], "cells": [2], "bandwidth": [6, 8]},
    ],
}

# A first small job for each process, which loads whatever its library defers.
WARM_UPS = {
    "fastlsq": {"problem": "helmholtz", "settings": {"features": 90, "bandwidth": 5}, "points": [[0.5, 0.5]]},
    "pyrfm": {"problem": "helmholtz", "settings": {"features": 80, "bandwidth": 5, "cells": 2}, "points": [[0.5, 0.5]]},
    "skfem": {"problem": "corner", "settings": {"degree": 3, "layers": 2, "grading": 0.5}, "points": [[0.5, 0.5]]},
    "pinnkit": {"problem": "helmholtz", "goal": 0, "tolerance": 1e-2, "seconds": 2},
}
