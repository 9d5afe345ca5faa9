"""What every estimator shares: the base classes, their protocols, threads and storage."""
