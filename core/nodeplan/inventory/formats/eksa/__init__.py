"""EKS Anywhere cluster files: reading and checking one, and its node groups as an inventory."""
