"""The "Your data" page. Each tab has a ``TabSession``, which produces a ``TableResult``."""
