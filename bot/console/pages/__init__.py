"""The pages. Each module has `routes`, and only parses forms and draws what operations give."""
