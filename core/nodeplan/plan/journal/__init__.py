"""The journal of what each run set out to do, and what it changed."""
