"""Controls, views and the upload route of the playground."""
