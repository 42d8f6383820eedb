"""The owner's logins to mail, calendars and Drive."""
