"""Write clothing-predictions.csv: logistic regression probabilities for Fashion-MNIST (Zalando SE, MIT licence).

Trains on 6,000 images and predicts the other 4,000. The last 100 rows are unlabelled, to represent new cases.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from ecpc_core.digits.datasets import CLOTHING_CLASSES, fashion_test

dataset = fashion_test()
pixels = dataset.images.reshape(len(dataset), -1)
model = LogisticRegression(C=0.1, max_iter=500).fit(pixels[:6000], dataset.labels[:6000])
table = pd.DataFrame(model.predict_proba(pixels[6000:]).round(4), columns=CLOTHING_CLASSES)
table["label"] = [*np.take(CLOTHING_CLASSES, dataset.labels[6000:-100]), *[""] * 100]
table.to_csv(Path(__file__).with_name("clothing-predictions.csv"), index=False, float_format="%g")
