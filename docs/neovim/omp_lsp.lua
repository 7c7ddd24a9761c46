-- omp-lsp for Neovim 0.12. Copy this file to ~/.config/nvim/lsp/omp_lsp.lua, and add
--   vim.lsp.enable('omp_lsp')
-- to your init.lua.

local function report(err)
  if err then
    vim.notify('omp-lsp: ' .. err.message, vim.log.levels.ERROR)
  end
end

--- Runs one of the server's commands on the kernel at the cursor.
local function show(client, command, arch)
  local kernel = { uri = vim.uri_from_bufnr(0), line = vim.fn.line('.') - 1, arch = arch }
  client:request('workspace/executeCommand', { command = command, arguments = { kernel } }, report)
end

local function build(client)
  client:request('workspace/executeCommand', { command = 'omp-lsp.build' }, function(err, built)
    if err then
      return report(err)
    end
    vim.notify('omp-lsp: ' .. built.message, vim.log.levels[built.failed and 'ERROR' or 'INFO'])
  end)
end

local function list_kernels(client)
  client:request('omp-lsp/kernels', vim.empty_dict(), function(err, kernels)
    if err then
      return report(err)
    end
    local items = vim.tbl_map(function(kernel)
      return {
        filename = vim.uri_to_fname(kernel.uri),
        lnum = kernel.range.start.line + 1,
        text = ('%s (%s): %s'):format(kernel['function'], kernel.arch, kernel.label),
      }
    end, kernels)
    vim.fn.setqflist({}, ' ', { title = 'OpenMP kernels', items = items })
    vim.cmd('botright copen')
  end)
end

local function create_commands(client, buffer)
  for name, command in pairs({
    OmpKernel = { 'omp-lsp.showKernel', "Show the kernel's record" },
    OmpIRBefore = { 'omp-lsp.showIRBefore', "Show the kernel's IR before optimization" },
    OmpIRAfter = { 'omp-lsp.showIRAfter', "Show the kernel's IR after optimization" },
    OmpAssembly = { 'omp-lsp.showAssembly', "Show the kernel's PTX or assembly" },
  }) do
    vim.api.nvim_buf_create_user_command(buffer, name, function(call)
      show(client, command[1], call.fargs[1])
    end, { desc = command[2], nargs = '?' })
  end
  vim.api.nvim_buf_create_user_command(buffer, 'OmpKernels', function()
    list_kernels(client)
  end, { desc = 'List the kernels in the quickfix window' })
  vim.api.nvim_buf_create_user_command(buffer, 'OmpBuild', function()
    build(client)
  end, { desc = 'Build the GPU binaries' })
end

local last_hints = {}

local function refresh_hints(client_id)
  vim.lsp.handlers['workspace/inlayHint/refresh'](nil, nil, { client_id = client_id })
end

---@type vim.lsp.Config
return {
  cmd = { 'omp-lsp', 'serve' },
  filetypes = { 'c', 'cpp' },
  root_markers = { '.omp-lsp.toml', 'compile_commands.json', 'compile_flags.txt', '.git' },

  on_attach = function(client, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    create_commands(client, buffer)
    -- An edit elsewhere can change a kernel, and Neovim refreshes no hidden buffer's hints.
    vim.api.nvim_create_autocmd('BufWinEnter', {
      buffer = buffer,
      callback = function()
        if client:is_stopped() then
          return true
        end
        refresh_hints(client.id)
      end,
    })
  end,

  handlers = {
    -- Neovim never shows new hints for unchanged text if it redraws while it waits for them.
    ['textDocument/inlayHint'] = function(err, hints, context)
      local changed = not vim.deep_equal(hints, last_hints[context.bufnr])
      last_hints[context.bufnr] = vim.deepcopy(hints)
      vim.lsp.handlers[context.method](err, hints, context)
      if changed and vim.lsp.get_client_by_id(context.client_id) then
        refresh_hints(context.client_id)
      end
    end,

    -- For a status line: { state, kernels, generic, message }.
    ['omp-lsp/status'] = function(_, status)
      vim.g.omp_lsp_status = status
      vim.cmd.redrawstatus()
    end,

    -- Listings go in the preview window, beside the source and not in its place.
    ['window/showDocument'] = function(_, params)
      local path = vim.uri_to_fname(params.uri)
      vim.cmd.pclose()
      vim.cmd('vertical pedit ' .. vim.fn.fnameescape(path))
      -- The server writes the same file next time, so no old copy may stay loaded.
      local listing = vim.bo[vim.fn.bufadd(path)]
      listing.bufhidden, listing.modifiable = 'wipe', false
      vim.cmd.wincmd('=')
      return { success = true }
    end,
  },
}
