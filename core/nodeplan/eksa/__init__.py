"""EKS Anywhere cluster files: node groups as an inventory, and the Nutanix control plane rendered offline.

Never contacts Prism Central, and never applies what it renders. Imported only when such a file is opened.
"""
