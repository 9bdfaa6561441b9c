"""Evidential deep learning (Sensoy, Kaplan and Kandemir, 2018): opinions, losses, inference and training."""
