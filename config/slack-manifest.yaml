# Paste this at "Create New App", "From a manifest". docs/slack.md has the remaining steps.
display_information:
  name: askfirst
  description: Asks a person before an AI agent runs a risky tool
  background_color: "#1f2937"
features:
  bot_user:
    display_name: askfirst
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
