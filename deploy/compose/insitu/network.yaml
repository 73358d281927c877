sites:
  europe: {links: {america: 40, asia: 90}}
  america: {links: {asia: 70}}
  asia: {}
