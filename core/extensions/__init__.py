"""What the owner adds: agent files, skills, script tools and Python tools."""
