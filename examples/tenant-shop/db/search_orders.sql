SELECT id, customer_id, status, total, placed_at
FROM orders
WHERE (:customer IS NULL OR customer_id = :customer)
  AND (:status IS NULL OR status = :status)
  AND (:least IS NULL OR total >= :least)
ORDER BY id DESC;
