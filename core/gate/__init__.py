"""Deciding whether a call may run: scope, mode, overrides, grants and approvals."""
