"""Notices when a site's answers are not its pages: a ban, a maintenance page, a lost login, or a soft 404."""
