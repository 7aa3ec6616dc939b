"""A surge: one more replica of a Deployment while its pods are evicted."""
