INSERT INTO customers VALUES
    (7, 'Ada', 'ada@example.com', 'London'),
    (8, 'Grace', 'grace@example.com', NULL);

INSERT INTO orders VALUES
    (101, 7, 'delivered', 42.50, 'PK-1001'),
    (102, 7, 'shipped', 18.00, 'PK-1002'),
    (103, 7, 'open', 99.90, NULL);
