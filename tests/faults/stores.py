"""Looks into the stores behind a gateway's back, and makes SQL refuse it."""

from harness import sql

GATEWAY_BACKENDS = "pg_stat_activity WHERE application_name = 'checkgate' AND datname = current_database()"


def gateway_connections(database):
    return sql(database, f"SELECT count(*) FROM {GATEWAY_BACKENDS}")[0][0]


def refuse_records(database, action, when="true"):
    """SQL fails each `INSERT` or `DELETE` of a record, until `accept_records`."""
    sql(
        database,
        f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused by the test'; END $$;
            CREATE TRIGGER refuse BEFORE {action} ON checkgate.records
            FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION refuse()""",
    )


def accept_records(database):
    sql(database, "DROP FUNCTION refuse CASCADE")


def redis_content(redis):
    client = redis.client
    readers = {
        b"string": lambda key: [client.get(key)],
        b"hash": lambda key: [part for pair in client.hgetall(key).items() for part in pair],
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": lambda key: [value for _, fields in client.xrange(key) for value in fields.values()],
        b"none": lambda key: [],
    }
    return [part for key in client.scan_iter() for part in [key, *readers[client.type(key)](key)] if part]


def sql_content(database):
    tables = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'checkgate'")
    rows = [row for (table,) in tables for row in sql(database, f"SELECT * FROM checkgate.{table}")]
    return [cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row]


def found_in(content, marks):
    """Random bytes stay as they are under compression, so a search for them is not blind."""
    return {mark for mark in marks if any(mark in part for part in content)}
