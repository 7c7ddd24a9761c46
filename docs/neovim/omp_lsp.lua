-- omp-lsp for Neovim 0.12. Copy this file to ~/.config/nvim/lsp/omp_lsp.lua, and add
--   vim.lsp.enable('omp_lsp')
-- to your init.lua.

local function report(err)
  if err then
    vim.notify('omp-lsp: ' .. err.message, vim.log.levels.ERROR)
  end
end

--- Runs one of the server's commands on the kernel at the cursor. Each word names an architecture
--- or a program.
local function show(client, command, words)
  local kernel = { uri = vim.uri_from_bufnr(0), line = vim.fn.line('.') - 1 }
  for _, word in ipairs(words) do
    kernel[(word:find('^sm_%d') or word:find('^gfx%d')) and 'arch' or 'program'] = word
  end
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
    local several = vim.iter(kernels):any(function(kernel)
      return kernel.program ~= kernels[1].program
    end)
    local items = vim.tbl_map(function(kernel)
      local build = several and kernel.program .. ', ' .. kernel.arch or kernel.arch
      return {
        filename = vim.uri_to_fname(kernel.uri),
        lnum = kernel.range.start.line + 1,
        text = ('%s (%s): %s'):format(kernel.name, build, kernel.label),
      }
    end, kernels)
    local status = vim.g.omp_lsp_status or {}
    local checked = status.checked and ('%d of %d checked in full'):format(status.checked, status.kernels)
    local gap = status.incomplete or checked
    local title = 'OpenMP kernels' .. (gap and ' (' .. gap .. ')' or '')
    vim.fn.setqflist({}, ' ', { title = title, items = items })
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
      show(client, command[1], call.fargs)
    end, { desc = command[2], nargs = '*' })
  end
  vim.api.nvim_buf_create_user_command(buffer, 'OmpKernels', function()
    list_kernels(client)
  end, { desc = 'List the kernels in the quickfix window' })
  vim.api.nvim_buf_create_user_command(buffer, 'OmpBuild', function()
    build(client)
  end, { desc = 'Build the GPU binaries' })
  vim.api.nvim_buf_create_user_command(buffer, 'OmpTune', function()
    client:request('workspace/executeCommand', { command = 'omp-lsp.tune' }, report)
  end, { desc = 'Prove and measure the build flags that make kernels cheaper' })
end

local last_hints = {}
local listing -- the buffer in the preview window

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

  on_exit = vim.schedule_wrap(function()
    if (vim.g.omp_lsp_status or {}).building then
      local message = 'omp-lsp stopped during a build, so the GPU binaries may be older than the code'
      vim.notify(message, vim.log.levels.WARN)
    end
    vim.g.omp_lsp_status = nil
  end),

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

    -- For a status line: { state, kernels, generic, checked, message }.
    ['omp-lsp/status'] = function(_, status)
      vim.g.omp_lsp_status = status
      vim.cmd.redrawstatus()
      -- The server rewrites a record or a listing when its kernel changes.
      if listing and vim.api.nvim_buf_is_loaded(listing) then
        vim.cmd.checktime(listing)
      end
    end,

    -- Listings go in the preview window, beside the source and not in its place.
    ['window/showDocument'] = function(_, params)
      local path = vim.uri_to_fname(params.uri)
      vim.cmd.pclose()
      vim.cmd('vertical pedit ' .. vim.fn.fnameescape(path))
      -- The server writes the same file next time, so no old copy may stay loaded.
      listing = vim.fn.bufadd(path)
      local options = vim.bo[listing]
      options.bufhidden, options.modifiable, options.autoread = 'wipe', false, true
      vim.cmd.wincmd('=')
      return { success = true }
    end,
  },
}
