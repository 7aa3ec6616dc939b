"""The readers of each kind of inventory: nodeplan's own, Kustodian's and EKS Anywhere's."""
