"""The multiclass support vector machine, solved to a certified duality gap."""
