"""Plain SQLAlchemy, set up as Flask's manual has it, under the names that tests use."""

import sqlalchemy as sa
from sqlalchemy import orm


class PlainSQLAlchemy:
    def __init__(self, app):
        url, options = (app.config[f"SQLALCHEMY_{n}"] for n in ("DATABASE_URI", "ENGINE_OPTIONS"))
        self.engine = sa.create_engine(url, **options)
        self.session = orm.scoped_session(orm.sessionmaker(bind=self.engine))
        self.Model = orm.declarative_base()
        self.metadata = self.Model.metadata
        app.teardown_appcontext(lambda error: self.session.remove())

    def create_all(self):
        self.metadata.create_all(self.engine)

    def drop_all(self):
        self.metadata.drop_all(self.engine)
