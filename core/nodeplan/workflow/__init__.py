"""The whole job, as the commands and the app both do it: open, plan everything, apply in order."""
