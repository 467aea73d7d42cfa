"""Modules to copy into nova-scheduler's environment. trimtab never imports them."""
