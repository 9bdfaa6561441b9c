"""Detection of rows that depend on each other, and the choice of a split that keeps them apart."""
