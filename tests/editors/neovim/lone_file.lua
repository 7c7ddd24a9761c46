local user = require('user')
local buffer = user.open('advance.c')
user.see(buffer, 'inlayhint', '%a')

-- The new kernel is on no disk.
vim.api.nvim_buf_set_lines(buffer, -1, -1, false, {
  'void clear(double *speed, int cells) {',
  '#pragma omp target teams distribute parallel for map(from : speed[0 : cells])',
  '  for (int i = 0; i < cells; i++) speed[i] = 0;',
  '}',
})
user.wait('a hint on each directive', function()
  return #vim.lsp.inlay_hint.get({ bufnr = buffer }) == 2
end)

io.stdout:write('finished')
