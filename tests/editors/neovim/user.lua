-- What a user of Neovim does and sees.
local M = {}

function M.wait(what, condition)
  if not vim.wait(120000, condition, 20) then
    error(('gave up waiting for %s\n%s'):format(what, vim.inspect(vim.g.omp_lsp_status)))
  end
end

--- The virtual text that is drawn in the buffer by one of Neovim's features.
local function drawn(buffer, feature)
  -- Decorations are made while the screen is drawn.
  vim.cmd('redraw!')
  local text = {}
  for name, namespace in pairs(vim.api.nvim_get_namespaces()) do
    if name:find(feature, 1, true) then
      local marks = vim.api.nvim_buf_get_extmarks(buffer, namespace, 0, -1, { details = true })
      for _, mark in ipairs(marks) do
        for _, chunk in ipairs(mark[4].virt_text or (mark[4].virt_lines or {})[1] or {}) do
          table.insert(text, chunk[1])
        end
      end
    end
  end
  return table.concat(text)
end

--- `feature` is 'inlayhint' or 'codelens'.
function M.see(buffer, feature, pattern)
  M.wait(('the %s "%s"'):format(feature, pattern), function()
    return drawn(buffer, feature):lower():find(pattern) ~= nil
  end)
end

function M.previewed()
  for _, window in ipairs(vim.api.nvim_list_wins()) do
    if vim.wo[window].previewwindow then
      return table.concat(vim.fn.getbufline(vim.fn.winbufnr(window), 1, '$'), '\n')
    end
  end
  return ''
end

function M.open(name)
  vim.cmd.edit(name)
  return vim.api.nvim_get_current_buf()
end

return M
