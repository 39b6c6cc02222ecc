SELECT id, customer_id, status, total, placed_at
FROM orders
WHERE customer_id = :customer
ORDER BY placed_at DESC;
