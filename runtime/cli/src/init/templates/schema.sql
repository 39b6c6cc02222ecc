CREATE TABLE orders (
    id      INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL,
    status  TEXT NOT NULL,
    amount  REAL NOT NULL
);
