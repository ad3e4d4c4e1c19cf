"""Using a trained model. Nothing here imports TFDS, Grain, Orbax or scikit-learn."""
