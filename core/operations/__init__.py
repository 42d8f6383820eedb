"""What a person can do, whichever front end they use.

An operation is a typed function of `(tx, rt, person, ...)`. It checks the person's rights, raises
UserError if it refuses, and returns data. Front ends only parse the request and draw the answer.
"""
