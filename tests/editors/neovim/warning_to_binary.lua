local user = require('user')
local buffer = user.open('advance.c')

local warning
user.wait('OMP121', function()
  warning = vim.iter(vim.diagnostic.get(buffer)):find(function(diagnostic)
    return diagnostic.code == 'OMP121'
  end)
  return warning ~= nil
end)
assert(warning.severity == vim.diagnostic.severity.WARN)
local underlined =
  vim.api.nvim_buf_get_text(buffer, warning.lnum, warning.col, warning.end_lnum, warning.end_col, {})
assert(underlined[1] == 'viscosity', underlined[1])

user.see(buffer, 'inlayhint', '^%W*generic')
assert(not vim.lsp.codelens.is_enabled({ bufnr = buffer }), 'one label is shown by default')
vim.lsp.codelens.enable(true, { bufnr = buffer })
user.see(buffer, 'codelens', '^%W*generic')

vim.api.nvim_win_set_cursor(0, { warning.lnum + 1, warning.col })
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.kind == 'quickfix' and action.isPreferred
  end,
})
user.see(buffer, 'inlayhint', '^%W*spmd')
user.see(buffer, 'codelens', '^%W*spmd')
user.wait('the warnings to go', function()
  return #vim.diagnostic.get(nil, { severity = { min = vim.diagnostic.severity.WARN } }) == 0
end)

vim.cmd.wall()
user.wait('the binary', function()
  return vim.fn.glob('.omp-lsp/bin/**/*.cubin') ~= ''
end)
user.see(buffer, 'inlayhint', 'registers')

-- The kernel changes back while its buffer is hidden.
user.open('material.h')
vim.cmd('silent undo')
user.wait('the kernel to be generic again', function()
  return vim.g.omp_lsp_status.generic == 1 and vim.g.omp_lsp_status.state == 'idle'
end)
vim.cmd.buffer(buffer)
user.see(buffer, 'inlayhint', '^%W*generic')

io.stdout:write('finished')
