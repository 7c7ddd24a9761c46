local user = require('user')
local buffer = user.open('advance.c')
user.see(buffer, 'inlayhint', '^%W*generic')
user.wait('the status', function()
  return (vim.g.omp_lsp_status or {}).generic == 1
end)

vim.api.nvim_win_set_cursor(0, { 9, 0 })
for command, pattern in pairs({
  OmpKernel = 'viscosity',
  OmpTune = 'Add to the compile and link lines',
  OmpIRBefore = 'define [^\n]*_advance_l4',
  OmpIRAfter = 'define [^\n]*_advance_l4',
  ['OmpAssembly sm_80'] = '%.entry [^\n]*_advance_l4',
}) do
  vim.cmd.pclose()
  vim.cmd(command)
  user.wait(command, function()
    return user.previewed():find(pattern) ~= nil
  end)
  assert(vim.api.nvim_get_current_buf() == buffer, 'the cursor stays in the source')
end

vim.cmd.OmpBuild()
user.wait('word of the binary', function()
  return vim.fn.execute('messages'):find('Built %S+%.cubin') ~= nil
end)

vim.cmd.OmpKernels()
user.wait('the quickfix list', function()
  return #vim.fn.getqflist() == 1
end)
local kernel = vim.fn.getqflist()[1]
assert(kernel.bufnr == buffer and kernel.lnum == 4, vim.inspect(kernel))
assert(vim.startswith(kernel.text, 'advance (sm_80): '), kernel.text)

assert(vim.g.omp_lsp_status.checked == nil, 'every kernel is checked in full')
vim.cmd.cclose()
-- With no call of `advance` in sight, its mappings cannot be followed.
vim.api.nvim_buf_set_lines(buffer, 12, -1, true, {})
user.wait('the count of checked kernels', function()
  return vim.g.omp_lsp_status.checked == 0
end)
vim.cmd.OmpKernels()
user.wait('that count in the title', function()
  return vim.fn.getqflist({ title = 0 }).title:find('0 of 1 checked in full', 1, true) ~= nil
end)

io.stdout:write('finished')
