"""Classification of texts: a frozen sentence encoder under the evidential head."""
