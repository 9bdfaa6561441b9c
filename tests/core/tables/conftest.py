from tests.support.tables import brief_training, customer_model

__all__ = ["brief_training", "customer_model"]
