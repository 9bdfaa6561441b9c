"""Baseline page: the playground's prediction with standard Streamlit widgets. Benchmarks use default settings."""

import plotly.graph_objects as go
import streamlit as st

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.shifts import Shift
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import to_uint8

rotation = st.slider("Rotation", 0, 360, 0)
noise = st.slider("Noise spread", 0.0, 4.0, 0.0)
alpha = st.slider("α", 0.0001, 0.5, 0.01)

images = Shift(rotation, noise).apply(mnist_test()[:1].images)
prediction, softmax = (load_pretrained(model).predict(images) for model in ("mnist", "mnist-softmax"))
metrics = load_pretrained("mnist").test_profile.get_metrics(alpha)

image_column, *columns = st.columns(4)
image_column.image(to_uint8(images[0]), width=200)
bars = {"p-values": prediction.p_values, "Evidence": prediction.evidence, "Softmax": softmax.probabilities}
for column, (title, values) in zip(columns, bars.items(), strict=True):
    column.plotly_chart(go.Figure(go.Bar(y=values[0]), {"title": title, "height": 250}), key=title)
st.text(f"At {rotation}°: {prediction.sets(alpha)[0].nonzero()[0]}; coverage {metrics.coverage:.2%}")
