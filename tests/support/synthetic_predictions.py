"""Binary predictions with a rare positive class."""

import numpy as np
import pandas as pd


def build_fraud_predictions(probability, is_fraud):
    return pd.DataFrame({"fraud": probability, "ok": 1 - probability, "label": np.where(is_fraud, "fraud", "ok")})


def sample_rare_fraud_predictions():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.25, 8, 8000)
    return build_fraud_predictions(probability, rng.random(8000) < probability)
