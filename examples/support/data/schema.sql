CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    email TEXT NOT NULL,
    product TEXT NOT NULL,
    status TEXT NOT NULL
);
