"""The ways in which hosts steer a session to one tenant's tables, by the tenant in `g`."""

import sqlalchemy as sa
from flask import g, has_app_context

TENANT_NOW = "current_setting('app.tenant', true)"


def tenant():
    return g.get("tenant") if has_app_context() else None


def set_path(run, local="LOCAL"):
    run(f"SET {local} search_path = {tenant() or 'public'}")


def in_before_request(local, commit=False):
    def install(host):
        @host.app.before_request
        def choose():
            set_path(lambda text: host.db.session.execute(sa.text(text)), local)
            if commit:
                host.db.session.commit()

    return install


def on(event, target, action):
    return lambda host: sa.event.listen(target(host), event, action)


def path_at_checkout(driver, *rest):
    set_path(driver.cursor().execute, "")
    driver.commit()


def path_in_options(dialect, record, args, options):
    options["options"] = f"-csearch_path={tenant() or 'public'}"


def path_before_each_statement(connection, cursor, statement, *rest):
    if not connection.info.get("choosing"):
        connection.info["choosing"] = True
        set_path(connection.exec_driver_sql)
        connection.info["choosing"] = False


def engine(host):
    return host.engine


def sessions(host):
    return host.db.session


BY_SCHEMA = {
    "SET": in_before_request(""),
    "SET LOCAL": in_before_request("LOCAL"),
    "SET and commit": in_before_request("", commit=True),
    "after_begin": on("after_begin", sessions, lambda s, t, c: set_path(c.exec_driver_sql)),
    "after_transaction_create": on(
        "after_transaction_create",
        sessions,
        lambda s, t: t.parent or set_path(s.connection().exec_driver_sql),
    ),
    "checkout": on("checkout", engine, path_at_checkout),
    "engine_connect": on(
        "engine_connect", engine, lambda c, *branch: path_at_checkout(c.connection)
    ),
    "begin": on("begin", engine, lambda c: set_path(c.connection.cursor().execute)),
    "each statement": on(
        "before_cursor_execute", engine, lambda c, cursor, *rest: set_path(cursor.execute)
    ),
    "do_execute": on("do_execute", engine, lambda cursor, *rest: set_path(cursor.execute)),
    "do_orm_execute": on(
        "do_orm_execute",
        sessions,
        lambda state: set_path(state.session.connection().exec_driver_sql),
    ),
    "before_execute": on("before_execute", engine, lambda c, *rest: set_path(c.exec_driver_sql)),
    "statement of its own": on("before_cursor_execute", engine, path_before_each_statement),
    "do_connect": on("do_connect", engine, path_in_options),
}


def bind_by_tenant(host, engines):
    class ByTenant(host.db.session.session_factory.class_):
        def get_bind(self, *args, **kwargs):
            return engines.get(tenant()) or host.engine

    host.db.session.session_factory.class_ = ByTenant


def personal_tables(host):
    tables = host.db.metadata.tables
    return [name for name, table in tables.items() if "user_id" in table.columns]


def translate_each_request(host):
    @host.app.before_request
    def translate():
        options = {"schema_translate_map": {None: tenant()}}
        host.db.session.connection(execution_options=options)


def translate_each_statement(host):
    @sa.event.listens_for(host.db.session, "do_orm_execute")
    def translate(state):
        state.update_execution_options(schema_translate_map={None: tenant()})


BY_TRANSLATION = {"connection": translate_each_request, "statement": translate_each_statement}
