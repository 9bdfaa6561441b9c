"""Example inputs of the playground. Each name describes the image, so that it holds under every model and α.

All are test-split images that match their comment at α = 0.01. They are picked to illustrate, not sampled at random.
"""

from typing import Any

Values = dict[str, Any]

# The softmax network gives a wrong label a probability above 0.98. The set has that label and the true one.
HARD: Values = {"source": "mnist", "digit": 15039}
# The same for the tour, with a probability above 0.999.
MISCLASSIFIED: Values = {"source": "mnist", "digit": 2130}
# A correct singleton set. As noise is added, the set grows label by label, and then becomes empty.
CLEAN: Values = {"source": "mnist", "digit": 664}
# One label without the noise, and two or three with it.
NOISY: Values = {"source": "mnist", "digit": 940, "noise": 0.5}
ROTATED: Values = {"source": "mnist", "digit": 1, "rotation": 90}
SHOE: Values = {"source": "fashion", "item": 181}

_CLOTHES = {"model": "fashion", "source": "fashion"}
# The first with high dissonance between three labels, one of them true. The others use the digits' criteria.
HARD_CLOTHES: Values = _CLOTHES | {"item": 155}
CLEAN_CLOTHES: Values = _CLOTHES | {"item": 1}
NOISY_CLOTHES: Values = _CLOTHES | {"item": 44, "noise": 0.2}
ROTATED_CLOTHES: Values = CLEAN_CLOTHES | {"rotation": 45}
DIGIT_FOR_CLOTHES: Values = _CLOTHES | {"source": "mnist", "digit": 1}

# The page lists the examples of the selected model, and opens with the first of them.
# Those with rotation or noise are listed below the first screen.
EXAMPLES = [
    ("Hard digit", HARD),
    ("Clean digit", CLEAN),
    ("A shoe", SHOE),
    ("A noisy digit", NOISY),
    ("A rotated digit", ROTATED),
    ("Hard item", HARD_CLOTHES),
    ("Clean item", CLEAN_CLOTHES),
    ("A digit", DIGIT_FOR_CLOTHES),
    ("A noisy item", NOISY_CLOTHES),
    ("A rotated item", ROTATED_CLOTHES),
]
