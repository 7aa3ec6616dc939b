"""`apply --watch`: keeping nodes in line with the files. It never does what needs consent."""
