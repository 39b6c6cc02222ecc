-- Edits the project in the working directory as a user of Neovim does. `clients.rs` runs it.

-- selene: allow(undefined_variable)
local vim = vim

local function wait(what, condition)
  assert(vim.wait(60000, condition, 10), "it never came about that " .. what)
end

local function expect(found, expected)
  assert(found == expected, ("expected %s, found %s"):format(expected, found))
end

local function line(number)
  return vim.api.nvim_buf_get_lines(0, number - 1, number, true)[1]
end

local function set_line(number, text)
  vim.api.nvim_buf_set_lines(0, number - 1, number, true, { text })
end

local function move_to(number, word)
  vim.api.nvim_win_set_cursor(0, { number, assert(line(number):find(word, 1, true), word) - 1 })
end

local function ask(method)
  local client = vim.lsp.get_clients({ bufnr = 0 })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return assert(client:request_sync("textDocument/" .. method, params, 60000, 0), method).result
end

vim.cmd.edit("tools.yaml")
local tools = vim.api.nvim_get_current_buf()
wait("the server is attached", function()
  return #vim.lsp.get_clients({ bufnr = 0 }) == 1
end)

-- A mistake is underlined in unsaved text, and its fix is applied.
local statement = "    sql: SELECT '🦀 é' AS crab, o.%s FROM orders o WHERE user_id = :user_id"
set_line(7, statement:format("stauts"))
wait("the mistake is shown", function()
  return #vim.diagnostic.get(tools) == 1
end)
local mistake = vim.diagnostic.get(tools)[1]
assert(line(mistake.lnum + 1):sub(mistake.col + 1, mistake.end_col) == "stauts", vim.inspect(mistake))
move_to(7, "stauts")
vim.lsp.buf.code_action({ apply = true })
wait("the mistake is mended", function()
  return line(7) == statement:format("status") and #vim.diagnostic.get(tools) == 0
end)

move_to(7, "status")
local labels = vim.tbl_map(function(item)
  return item.label
end, ask("completion"))
expect(table.concat(labels, " "), "id user_id status note")
expect(ask("hover").contents.value, "`status`: TEXT, NOT NULL")
expect(ask("documentSymbol")[2].name, "track")

-- The column is renamed in its migration, which breaks the tool.
vim.lsp.buf.definition()
wait("the migration is open", function()
  return vim.fn.expand("%:t") == "2_notes.sql" and #vim.lsp.get_clients({ bufnr = 0 }) == 1
end)
expect(vim.fn.expand("<cword>"), "status")
set_line(1, (line(1):gsub("status", "stage")))
wait("the tool is broken", function()
  return #vim.diagnostic.get(tools) == 1
end)
io.write("passed\n")
