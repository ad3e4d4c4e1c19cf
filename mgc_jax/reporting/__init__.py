"""Results for people: tables, self-contained HTML pages with SVG charts, and plots."""
