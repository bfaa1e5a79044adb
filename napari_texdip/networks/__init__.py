"""Every network, built from shared parts. Torch only."""
