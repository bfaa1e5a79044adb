"""What the default method does to a tile once its network is fitted."""
