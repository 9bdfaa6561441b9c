"""Display titles of the models and datasets on the paper's page."""

MODEL_TITLES = {
    "mnist-lenet": "LeNet",
    "mnist-convnet": "ConvNet",
    "mnist-default": "Our default",
    "mnist-dropout": "Dropout",
    "mnist-bayesian": "Bayesian",
    "mnist-logistic": "Logistic",
    "titanic-lenet": "LeNet",
    "titanic-convnet": "ConvNet",
    "titanic-default": "Our default",
}
DATA_TITLES = {
    "mnist": {
        "test": "test digits",
        "noisy": "noisy test digits",
        "foreign": "clothes from Fashion-MNIST",
        "train": "training digits",
    },
    "titanic": {
        "test": "test passengers",
        "noisy": "noisy test passengers",
        "foreign": "forest fires",
        "train": "training passengers",
    },
}
SHORT_DATA_TITLES = {
    "mnist": {"test": "clean", "noisy": "noisy", "foreign": "clothes"},
    "titanic": {"test": "clean", "noisy": "noisy", "foreign": "fires"},
}
