"""Work that no request asks for: TTL deletes, backfills, index queues and scaling."""
