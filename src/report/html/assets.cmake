# The page's styles and scripts are joined in this order.
set(page_styles page.css charts.css)
set(page_scripts dom.js scales.js plot.js strips.js trends.js load.js layers.js tuning.js case.js page.js)
foreach(list IN ITEMS page_styles page_scripts)
  list(TRANSFORM ${list} PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
  embed_text(infermeter_core ${list} report/html/assets.hpp ${${list}})
endforeach()
