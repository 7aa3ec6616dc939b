"""EKS Anywhere's Machines, and its Nutanix control plane rendered offline.

Never contacts Prism Central, and never applies what it renders.
"""
