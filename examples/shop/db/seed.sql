INSERT INTO customers VALUES
    (7, 'Ada', 'ada@example.com', 'London'),
    (8, 'Grace', 'grace@example.com', NULL),
    (9, 'Wholesale', 'wholesale@example.com', NULL);

INSERT INTO orders VALUES
    (101, 7, 'delivered', 42.50, 'PK-1001'),
    (102, 7, 'shipped', 18.00, 'PK-1002'),
    (103, 7, 'open', 99.90, NULL);

WITH RECURSIVE ids (id) AS (SELECT 1001 UNION ALL SELECT id + 1 FROM ids WHERE id < 2000)
INSERT INTO orders SELECT id, 9, 'delivered', 10, NULL FROM ids;
