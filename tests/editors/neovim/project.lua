local user = require('user')
local buffer = user.open('advance.c')
user.see(buffer, 'inlayhint', '^%W*generic')
user.wait('both programs', function()
  local status = vim.g.omp_lsp_status or {}
  return status.state == 'idle' and status.kernels == 2
end)

-- One cause is one warning.
local severities = {}
for _, diagnostic in ipairs(vim.diagnostic.get(buffer)) do
  severities[diagnostic.code] = vim.diagnostic.severity[diagnostic.severity]
end
local folded = { OMP121 = 'WARN', OMP132 = 'HINT', OMP133 = 'HINT' }
assert(vim.deep_equal(severities, folded), vim.inspect(severities))

-- A listing on show says when it is old.
vim.api.nvim_win_set_cursor(0, { 9, 0 })
vim.cmd('OmpIRBefore advance sm_80')
user.wait('the listing', function()
  return user.previewed():find('program `advance`, for sm_80') ~= nil
end)
vim.api.nvim_buf_set_lines(buffer, 0, 0, true, { '' })
user.wait('word that it is old', function()
  return vim.startswith(user.previewed(), '; OUTDATED')
end)
vim.cmd.write()

-- The other program has no open file. Its kernel stands at the call, not in the layer's header.
vim.cmd.OmpKernels()
user.wait('the quickfix list', function()
  return #vim.fn.getqflist() == 2
end)
local launch = vim.fn.getqflist()[2]
assert(launch.text == 'damp (waves, sm_80): SPMD, teams and threads', launch.text)
assert(vim.endswith(vim.fn.bufname(launch.bufnr), 'waves.cpp') and launch.lnum == 4)
vim.cmd('cc 2')
user.see(launch.bufnr, 'inlayhint', '^%W*spmd')

io.stdout:write('finished')
