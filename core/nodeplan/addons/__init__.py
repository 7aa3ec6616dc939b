"""What an inventory brings besides nodes: manifests, Helm releases, subnet tags and EKS Anywhere."""
