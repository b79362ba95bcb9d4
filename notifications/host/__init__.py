"""All that knows Flask-SQLAlchemy, gunicorn or gevent by name."""
