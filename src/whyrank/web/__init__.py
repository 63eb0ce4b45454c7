"""The HTTP front end: guards, routes and the page. What the routes answer is worked out in the workbench."""
